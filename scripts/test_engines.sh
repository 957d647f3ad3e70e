#!/usr/bin/env bash
# Tests the plug-ins against the real vLLM and SGLang packages, without a GPU.
#
#   scripts/test_engines.sh [vllm|sglang [pytest options]]
#
# The engines pin different versions of torch, so each gets a venv of several GB under $ENGINE_VENVS.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
venvs=${ENGINE_VENVS:-${XDG_CACHE_HOME:-$HOME/.cache}/tilebook-engines}
declare -A versions=([vllm]=0.35.0 [sglang]=1.0.1)
# SGLang loads these only on a GPU, or for models that no test here runs.
unused=(flashinfer-python sgl-deep-ep sgl-deep-gemm sgl-deepseek-recipe sgl-fa3 sgl-flash-mla sglang-kernel tml-renderers)

engines=("${!versions[@]}")
if (($#)); then
    [[ -v versions[$1] ]] || { echo "the engine must be one of: ${engines[*]}" >&2; exit 2; }
    engines=("$1")
    shift
fi

for engine in "${engines[@]}"; do
    venv=$venvs/$engine
    # uv, because pip cannot leave out a requirement.
    [[ -x $venv/bin/uv ]] || { python3 -m venv "$venv" && "$venv/bin/python" -m pip install -q uv; }
    : > "$venv/overrides.txt"
    [[ $engine != sglang ]] || printf "%s; sys_platform == 'never'\n" "${unused[@]}" > "$venv/overrides.txt"
    # pytest-forked 1.7 cannot pass on the reports of pytest 9.2.
    "$venv/bin/uv" pip install -q --python "$venv/bin/python" --overrides "$venv/overrides.txt" \
        "$engine==${versions[$engine]}" "pytest<9" pytest-forked pytest-timeout --editable "$root"
    # A plug-in changes its process for good, so each test gets a fork of its own.
    "$venv/bin/pytest" --forked "$root/engine_tests/test_$engine"*.py "$@"
done
