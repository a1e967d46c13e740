#!/usr/bin/env bash
# Install a wheel or a git URL into a fresh environment outside the checkout, and use it there as on a
# locked-down robot: a read-only install and no writable home.
# Usage: check_install.sh PYTHON WHEEL_OR_URL
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

"$1" -m venv "$scratch/venv"
bin=$scratch/venv/bin
"$bin/pip" install --quiet --no-compile --constraint "$checkout/constraints.txt" "$2"
mkdir "$scratch/home" "$scratch/work"
chmod -R a-w "$scratch/venv" "$scratch/home"
cd "$scratch/work"

confined=(env -i "HOME=$scratch/home" "PATH=$PATH")
if [[ $EUID == 0 ]]; then # Root heeds permissions only once it gives up this capability.
    confined+=("$(command -v setpriv)" --bounding-set=-dac_override --inh-caps=-dac_override)
fi

"${confined[@]}" "$bin/neural-scene" demo
test -s runs/demo/summary.png
"${confined[@]}" "$bin/python" - "$checkout/README.md" <"$checkout/.ci/use_install.py"
