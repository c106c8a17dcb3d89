"""Calls a GPU kernel on arrays that claim to be on a CUDA device and offer DLPack's table of C functions."""

import ctypes
from ctypes import POINTER, c_int, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import pytest
from mock_gpu import negation

import tileweld

CUDA, FLOAT, STREAM = 2, 2, 0x5000


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        *((name, c_int32) for name in ("device_type", "device", "rank")),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("offset", c_uint64)),
    ]


@ctypes.PYFUNCTYPE(c_int, ctypes.py_object, POINTER(Tensor))
def borrow(array, tensor):
    tensor[0] = Tensor(array.address, CUDA, array.device, 1, FLOAT, 32, 1, array.shape, array.strides, 0)
    return 0


@ctypes.PYFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))
def get_stream(device_type, device, stream):
    stream[0] = STREAM + device
    return 0


class Table(ctypes.Structure):
    _fields_ = [
        ("version", c_uint32 * 2),
        ("unused", c_void_p * 4),
        ("borrow", type(borrow)),
        ("stream", type(get_stream)),
    ]


TABLE, NAME = Table((1, 3), borrow=borrow, stream=get_stream), b"dlpack_exchange_api"
make_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Array:
    __dlpack_c_exchange_api__ = make_capsule(ctypes.addressof(TABLE), NAME, None)

    def __init__(self, address, device=1, stride=1):
        self.address, self.device, self.shape, self.strides = address, device, (c_int64 * 1)(64), (c_int64 * 1)(stride)


kernel = tileweld.compile(negation(64), target="sm_90")
kernel(Array(4096), out=Array(8192))
with pytest.raises(ValueError, match="'output0' must be on cuda:1, not on cuda:0"):
    kernel(Array(4096), out=Array(8192, device=0))
with pytest.raises(ValueError, match="'input0' is on a GPU, so must be contiguous"):
    kernel(Array(4096, stride=2), out=Array(8192))
with pytest.raises(ValueError, match="'input0' must be on the CPU, not on cuda:1"):
    tileweld.compile(negation(64))(Array(4096), out=Array(8192))
