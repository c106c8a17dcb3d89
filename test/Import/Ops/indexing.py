# RUN: %python %s
"""Gathers, scatters and sparse matrices against NumPy and SciPy."""

import numpy as np
from kernel_json import Graph, constant, integers, run_tests, uniform, wide
from scipy import sparse


def test_gathers():
    graph, x = Graph(), uniform(4, 6, 19)
    index = integers(2, 5, low=-2, high=8)
    padded = np.pad(x, [(0, 2), (0, 2), (0, 0)])
    graph.op("Gather", [x, index], padded[:4, index], axis=[1])
    graph.op("Gather", [x, np.array(3, np.uint8)], x[..., 3], axis=-1)
    points = np.int64([[[0, 0], [3, 5], [0, 6]], [[-1, 2], [1, -1], [4, 0]]])
    graph.op("GatherNd", [x, points], padded[points[..., 0], points[..., 1]])
    graph.op("GatherNd", [x, np.int64([[1, 2, 3], [2**62, 0, 1]])], [x[1, 2, 3], 0])
    hot = np.where(index[..., None] == np.arange(6), 5.0, -1.0)
    graph.op("OneHot", [index, constant(5), constant(-1)], hot, depth=6, axis=-1)
    graph.op("OneHot", [index, np.float32([5]), np.float32([-1])], np.moveaxis(hot, 2, 0), depth=6, axis=0)
    graph.check(slack=0)


def test_scatters_skip_bad_indices():
    graph, x, updates = Graph(), uniform(4, 3, 19), uniform(6, 19)
    points = np.int32([[0, 1], [3, 2], [0, 1], [0, 3], [-1, 0], [4, 0]])
    expected = wide(x)
    np.add.at(expected, tuple(points[:3].T), updates[:3])
    graph.op("TensorScatterAdd", [x, points, updates], expected)

    segments = integers(4, 3, low=-1, high=7)
    sums = np.stack([wide(x)[segments == s].sum(0) for s in range(6)])
    graph.op("UnsortedSegmentSum", [x, segments], sums, num_segments=6)
    greatest = np.stack([x[segments == s].max(0, initial=-np.inf) for s in range(6)])
    graph.op("UnsortedSegmentMax", [x, segments], greatest, num_segments=6)
    graph.check()


def test_sparse_matrices():
    graph, dense = Graph(), uniform(9, 11) * (uniform(9, 11) > 0.5)
    dense[[0, 4, 5, 8]] = 0
    matrix = sparse.csr_matrix(dense)
    pointers, columns, values, rows = matrix.indptr, matrix.indices, matrix.data, matrix.tocoo().row
    stored, shape = [pointers, columns, values], [9, 11]
    vector, tall, full = uniform(11, 1), uniform(11, 19), uniform(9, 11)
    graph.op("CSRMV", [*stored, vector], matrix @ wide(vector), dense_shape=shape)
    graph.op("CSRMM", [*stored, tall], matrix @ wide(tall), dense_shape=shape)
    for other in [full, uniform(9, 1), uniform(11)]:
        sampled = np.broadcast_to(other, shape)[rows, columns]
        graph.op("CSRMul", [*stored, other], values * sampled, dense_shape=shape)
        graph.op("CSRDiv", [*stored, other], values / sampled, dense_shape=shape)
    graph.op("CSRGather", [pointers, columns, full], full[rows, columns], dense_shape=shape)
    for axis in (0, 1):
        graph.op("CSRReduceSum", stored, np.asarray(matrix.sum(axis)), dense_shape=shape, axis=axis)
    graph.op("CSR2COO", [pointers], rows, nnz=matrix.nnz)
    graph.op("COO2CSR", [rows], pointers, height=9)

    deep, cube = uniform(matrix.nnz, 3), uniform(9, 11, 3)
    graph.op("CSRMul", [pointers, columns, deep, cube], deep * cube[rows, columns], dense_shape=[9, 11, 3])
    graph.check()


run_tests(globals())
