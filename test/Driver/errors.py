# RUN: %python %s
"""A failed compile exits 1, names the place and the cause first, and changes no file."""

import os
import resource
import subprocess
import tempfile
from pathlib import Path

GOOD = """func.func @k(%x: tensor<7xf32>) -> tensor<7xf32> {
  %y = tw.exp %x : tensor<7xf32>
  return %y : tensor<7xf32>
}
"""
SCHEDULE = "#tw.schedule<tile = [0], vector = [4]>"

folder = tempfile.TemporaryDirectory()
os.chdir(folder.name)
os.mkdir("scratch")
os.environ["TMPDIR"] = "scratch"


def list_files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def expect(first_line, *flags, text=GOOD, source="k.mlir", output="k.so", **options):
    Path("k.mlir").write_text(text)
    before = list_files()
    done = subprocess.run(["tileweld-compile", source, "-o", output, *flags], capture_output=True, text=True, **options)
    assert done.returncode == 1 and done.stderr.startswith(first_line), (first_line, done.returncode, done.stderr)
    assert list_files() == before, first_line


Path("k.mlir").write_text(GOOD)
subprocess.run(["tileweld-compile", "k.mlir", "-o", "k.so"], check=True)
assert not os.listdir("scratch")

for encoding in ("utf-8-sig", "utf-16", "utf-16-be"):
    Path("k.mlir").write_text(GOOD, encoding, newline="\r\n")
    subprocess.run(["tileweld-compile", "k.mlir", "-o", "saved.so"], check=True)
    assert Path("saved.so").read_bytes() == Path("k.so").read_bytes(), encoding
done = subprocess.run(["tileweld-compile", "k.mlir", "-o", "k.so", "--db=typo.jsonl"], capture_output=True, check=True)
assert done.stderr.startswith(b"k.mlir: warning: --db: there is no file typo.jsonl")

# The input.
expect("none.json: error: cannot read the file: No such file", source="none.json")
expect("scratch: error: cannot read the file: Is a directory", source="scratch")
Path("cut.json").write_text('{\n"op": ')
expect("cut.json:2:", source="cut.json")
with tempfile.NamedTemporaryFile(dir="/tmp") as huge:
    huge.truncate(65 << 20)
    expect(f"{huge.name}: error: the file is larger than the limit of 64 MB", source=huge.name)
expect("k.mlir:2:15: error: use of undeclared SSA value", text=GOOD.replace("exp %x", "exp %z"))
expect("k.mlir: error: expected exactly one public function", text="")
expect("k.mlir: error: expected exactly one public function", text=GOOD + GOOD.replace("@k", "@other"))
expect("k.mlir:1:1: error: 'func.func' op argument 0 must be a tensor", text="func.func @k(%x: f32) { return }")
expect("k.mlir:2:65: error: nested deeper than the limit of 64", text="#a =\n" + "[" * 100_000)
expect("k.mlir:1:1: error: `tw.parallel` is not an", text=GOOD.replace("{", "attributes {tw.parallel} {"))
expect("k.mlir:1:1: error: `llvm.byval` is not an", text=GOOD.replace(")", " {llvm.byval = f32})"))
expect("k.mlir:1:1: error: `llvm.module_asm` is not an", text=f"module attributes {{llvm.module_asm = []}} {{{GOOD}}}")
FUSION = "%f = tw.fusion(%a = %y : tensor<7xf32>) { %n = tw.abs %a : tensor<7xf32> tw.yield %n : tensor<7xf32> }"
MIXED = GOOD.replace("return %y", FUSION + " -> tensor<7xf32>\nreturn %f")
expect("k.mlir:2:8: error: 'tw.exp' op is outside the kernel's fusions", text=MIXED)

# The flags.
expect("k.mlir: error: unknown target 'x86-64-v33'; did you mean 'x86-64-v3'?", "--target=x86-64-v33")
expect("k.mlir: error: --schedule: schedule 1: expected", "--schedule=42")
expect("k.mlir: error: --schedule: schedule 2: ", f"--schedule={SCHEDULE} #tw.schedule<tile = [")
expect("k.mlir: error: --schedule needs one schedule for each fusion, but gives 2 for 1", "--schedule", SCHEDULE * 2)
expect("k.mlir:2:8: error: ", "--schedule=#tw.schedule<tile = [0, 0], vector = [1, 4]>")

# The outputs.
expect("k.mlir: error: cannot write 'k.mlir': it is also an input", output="k.mlir")
os.symlink("k.mlir", "link.h")
expect("k.mlir: error: cannot write 'link.h': it is also an input", output="link.so")
expect("k.mlir: error: cannot write 'k.manifest.json': it is also an input", "--db=k.manifest.json")
expect("k.mlir: error: cannot write 'none/k.so': No such file", output="none/k.so")
expect("k.mlir: error: cannot write 'k.h/k.so': Not a directory", output="k.h/k.so")
expect("k.mlir: error: cannot write 'k.h': the library's name must be NAME.so", output="k.h")
os.mkdir("folder.h")
expect("k.mlir: error: cannot write 'folder.h': it is not a regular file", output="folder.so")
for limit in (100, Path("k.so").stat().st_size - 1):
    expect("k.mlir:1:1: error: ", preexec_fn=lambda n=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (n, n)))
