#!/usr/bin/env bash
# Installs the real agents that the tests drive into .agents/. A second run adds only what changed.
#
#   .agents/home/       what `threadpost install` puts into a home: the pinned ACP adapters
#   .agents/terminals/  the terminal programs that do not come with an adapter
#   .agents/node/       Node, unless a new enough one is on the PATH
#   .agents/bin/        node, and the four terminal programs
set -euo pipefail

terminal_pins=(@anthropic-ai/claude-code@2.1.361 @openai/codex@0.182.0)

top=$(cd "$(dirname "$0")/../.." && pwd -P)
into=$top/.agents
python=$top/.venv/bin/python
mkdir -p "$into/bin"

from_builtin() {
    "$python" -c "from threadpost.providers.builtin import *; $1"
}

node_version=$(from_builtin 'print(NODE_VERSION)')

node_will_do() {
    "$1" -e "process.exit(parseInt(process.versions.node) < $node_version ? 1 : 0)" 2>/dev/null
}

# once NAME PINS COMMAND...: runs the command unless it has already succeeded for these pins.
once() {
    local stamp=$into/$1.pins pins=$2
    if [[ ! -f $stamp || $(<"$stamp") != "$pins" ]]; then
        "${@:3}"
        echo "$pins" >"$stamp"
    fi
}

node=$(node -p process.execPath 2>/dev/null || true)
if ! node_will_do "$node"; then
    node=$into/node/bin/node
    if ! node_will_do "$node"; then
        if ! command -v micromamba >/dev/null; then
            echo "Put Node $node_version or newer on your PATH, or micromamba to fetch it." >&2
            exit 1
        fi
        micromamba create -qy -p "$into/node" --override-channels -c conda-forge "nodejs=$node_version"
    fi
fi
ln -sfn "$node" "$into/bin/node"
# An npm that is already on the PATH comes first, since it knows this machine's settings.
export PATH=$into/bin:$PATH:$into/node/bin

while read -r agent pin; do
    once "$agent" "$pin" env THREADPOST_HOME="$into/home" "$top/.venv/bin/threadpost" install "$agent"
done < <(from_builtin '[print(name, it.package) for name, it in BUILT_IN.items()]')

once terminals "${terminal_pins[*]}" npm install --prefix "$into/terminals" \
    --save-exact --ignore-scripts --no-audit --no-fund --loglevel=error "${terminal_pins[@]}"

# Claude Code's install script, which is not run, would pick the binary for this platform.
platform=$(node -p '`${process.platform}-${process.arch}`')
ln -sfn "../terminals/node_modules/@anthropic-ai/claude-code-$platform/claude" "$into/bin/claude"
ln -sfn ../terminals/node_modules/.bin/codex "$into/bin/codex"
for agent in gemini opencode; do
    ln -sfn "../home/agents/$agent/node_modules/.bin/$agent" "$into/bin/$agent"
done
echo "The agents are in $into."
