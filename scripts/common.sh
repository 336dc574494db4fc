# shellcheck shell=bash
# Settings and helpers that every script shares.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
K8S=${K8S:-1.34.3}
HELM=${HELM:-4.2.0}
CACHE=${DRAINWELL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/drainwell}
TOOLS=$CACHE/tools
TOOL_PATH=$TOOLS/bin:$TOOLS/helm-$HELM/bin:$TOOLS/kubectl-$K8S/bin:$TOOLS/kubernetes-$K8S/bin:$TOOLS/kind/bin
export ROOT K8S HELM PATH=$TOOL_PATH:$PATH:/usr/sbin:/sbin

die() {
    echo "error: $*" >&2
    exit 2
}

have() { command -v "$1" >/dev/null; }

# Prints the first container engine that answers, in the order in which kind looks for one.
container_engine() {
    local engine
    for engine in docker nerdctl podman; do
        # kind cannot drive another engine through a shim named docker.
        [[ $engine == docker && $(docker -v 2>/dev/null) =~ ^(podman|nerdctl) ]] && continue
        if have "$engine" && "$engine" info >/dev/null 2>&1; then
            echo "$engine"
            return
        fi
    done
    return 1
}

# This machine's, as images name it.
architecture() { uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'; }

wait_for() {
    local deadline=$((SECONDS + 180))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || die "timed out waiting for: $*"
        sleep 0.3
    done
}

usage() {
    sed -n '/^# shellcheck /d; 2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
    exit 2
}
