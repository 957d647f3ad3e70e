#!/usr/bin/env bash
# Tests the plug-ins against the real vLLM and SGLang packages, without a GPU.
#
#   scripts/test_engines.sh [vllm|vllm-previous|sglang|sglang-previous|sglang-light [pytest options]]
#   scripts/test_engines.sh --doctor ENGINE     only checks the names that the plug-in takes from it
#   scripts/test_engines.sh --install ENGINE    only installs it
#
# The engines pin different versions of torch, so each gets a venv of several GB under $ENGINE_VENVS. `sglang-light`
# is SGLang on the torch of `vllm`, whose files it shares.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
venvs=${ENGINE_VENVS:-${XDG_CACHE_HOME:-$HOME/.cache}/tilebook-engines}
releases() { grep '^RELEASES = ' "$root/client/engines/$1" | grep -o '[0-9][0-9.]*'; }
mapfile -t vllm < <(releases vllm/api.py)
mapfile -t sglang < <(releases sglang/api.py)
declare -A packages=(
    [vllm]="vllm==${vllm[0]}" [vllm-previous]="vllm==${vllm[1]}"
    [sglang]="sglang==${sglang[0]}" [sglang-previous]="sglang==${sglang[1]}" [sglang-light]="sglang==${sglang[0]}"
)
# SGLang loads these only on a GPU, or for models that no test here runs.
unused=(
    datasets flash-attn-4 flashinfer-python modelscope nvidia-mathdx nvshmem4py-cu13 sgl-deep-ep sgl-deep-gemm
    sgl-deepseek-recipe sgl-fa3 sgl-flash-mla sglang-kernel tml-renderers
)

only=
[[ ${1:-} != --doctor && ${1:-} != --install ]] || { only=$1; shift; }
engines=("${!packages[@]}")
if (($#)); then
    [[ -v packages[$1] ]] || { echo "the engine must be one of: ${engines[*]}" >&2; exit 2; }
    engines=("$1")
    shift
fi

for engine in "${engines[@]}"; do
    venv=$venvs/$engine
    # uv, because pip cannot leave out a requirement.
    [[ -x $venv/bin/uv ]] || { python3 -m venv "$venv" && "$venv/bin/python" -m pip install -q uv; }
    : > "$venv/overrides.txt"
    [[ $engine != sglang* ]] || printf "%s; sys_platform == 'never'\n" "${unused[@]}" > "$venv/overrides.txt"
    if [[ $engine == sglang-light ]]; then
        "$0" --install vllm
        "$venv/bin/uv" pip freeze -q --python "$venvs/vllm/bin/python" | grep -E '^torch(vision)?==' >> "$venv/overrides.txt"
    fi
    install=("$venv/bin/uv" pip install -q --python "$venv/bin/python" --overrides "$venv/overrides.txt")
    # pytest-forked 1.7 cannot pass on the reports of pytest 9.2.
    install+=("${packages[$engine]}" "pytest<9" pytest-forked pytest-timeout pytest-xdist)
    [[ $engine != sglang* ]] || install+=(dill)  # it imports this, but asks for it only through `datasets`
    # Without Tilebook, whose build writes into the checkout, so that this can run beside `scripts/setup`.
    [[ $only != --install ]] || { "${install[@]}"; continue; }
    "${install[@]}" --editable "$root"
    if [[ $only == --doctor ]]; then
        "$venv/bin/tilebook" doctor
    else
        # A plug-in changes its process for good, so each test gets a fork of its own.
        OMP_NUM_THREADS=1 "$venv/bin/pytest" --quiet --forked --numprocesses "$(nproc)" --maxprocesses 4 --dist worksteal \
            "$root/engine_tests/test_${engine%-*}"*.py "$@"
    fi
done
