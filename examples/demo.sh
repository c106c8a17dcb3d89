#!/bin/sh
# Usage: demo.sh BIN
# Tunes bias + GELU + layer norm, compiles it with the result, and runs it.
set -eu
bin=${1:?give the folder that holds the Tileweld tools}
kernel=$(dirname "$0")/bias_gelu_layer_norm.json
out=$(dirname "$bin")/demo
mkdir -p "$out"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

show "$bin/tileweld-tune" "$kernel" --db "$out/tuning.jsonl" --retune \
  --json "$out/tuning.json" --report "$out/report.html"
show "$bin/tileweld-compile" "$kernel" --db "$out/tuning.jsonl" --explain -o "$out/kernel.so"
show "$bin/tileweld-run" "$out/kernel.so"

# The JSON has one field a line.
awk -F '[":, ]+' '
  { field[$2] = $3 }
  END {
    row = "%-8s %9.1f us %7.1f GB/s\n"
    printf "\n" row, "default", field["default_us"], field["bytes"] / field["default_us"] / 1e3
    printf row, "tuned", field["best_us"], field["bytes"] / field["best_us"] / 1e3
    printf "largest relative error against the reference interpreter: %.1e\n", field["error"]
  }' "$out/tuning.json"
echo "report: $out/report.html"
