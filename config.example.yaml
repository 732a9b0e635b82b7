# shiftboss reads --config FILE, else $SHIFTBOSS_CONFIG, else ~/.config/shiftboss/config.yaml.
# Every key is optional. `shiftboss config check` checks a file, and docs/configuration.md explains each key.

# Used when no route matches. Without it, the first usable provider is picked and announced.
provider: copilot

providers:
  # The GitHub Copilot CLI, on the sign-in that you already have.
  copilot:
    type: copilot
    max_parallel: 2

  # claude, codex, gemini and opencode need no entry. Any other agent that speaks ACP is one line.
  # goose: {type: acp, binary: goose, args: [acp], api_key_env: ANTHROPIC_API_KEY, hosts: api.anthropic.com}

  # Our own loop on an API key. The file names the variable and never holds the key.
  anthropic:
    type: native
    api: anthropic
    api_key_env: ANTHROPIC_API_KEY
    effort: high                          # how hard the model thinks

  # Our own loop on a local model.
  local:
    type: native
    api: openai-chat
    base_url: http://localhost:11434/v1
    model: qwen3-coder
    context_window: 32768

# The first match wins. `use` is in order of preference, and nothing outside it is tried.
routes:
  - when: {label: chore}                  # shiftboss run --label chore ...
    use: [copilot, local]
  - when: {repo: ~/clients/*}             # this code never leaves the machine
    use: local
  - when: {language: rust, task: "(?i)unsafe|soundness"}
    use: [anthropic, copilot]

on_quota: next                            # or wait, fail

# More tools, for every provider. A call is asked about until a rule such as "mcp:wiki/*" allows it.
mcp_servers:
  # schema: {command: python3 ~/tools/schema_server.py}
  # wiki: {url: "https://wiki.example.com/mcp", api_key_env: WIKI_TOKEN}

policy:
  allow: ["just *", "edit:.github/workflows/*"]
  ask: ["docker *"]
  deny: ["terraform apply *"]
  unattended: confine                     # or deny, park

# What commands get beyond the workspace and your toolchains.
sandbox:
  backend: auto                           # or bubblewrap, landlock, container (with `image`), none
  network: []                             # such as pypi.org, "*.example.com" or localhost:5432
  read: []
  write: []
  env: []                                 # names of variables to pass on

# The checks decide whether the work is done. A project's own belong in its .shiftboss/config.yaml.
verify:
  # run: cargo test                       # detected when absent
  # lint: cargo clippy -- -D warnings
  protect: []                             # paths that the agent must not change
  repairs: 3
  timeout: 30m

# Work that is still running at the end of a turn is waited for, then ended, before the checks run.
background: {grace: 2s, wait: 10m, kill_after: 5s}

# For --worktree: ignored files to copy, and the command that installs packages (detected when absent).
workspace: {include: [.env.test]}

limits: {time: 1h, turns: 200, usd: 10}

index:
  # model: sentence-transformers/all-MiniLM-L6-v2      # search by meaning too

# For `shiftboss serve`.
serve:
  roots: []                               # folders of repositories, besides the one that it is started in
  # webhook: https://ci.example.com/hook  # gets each question and result
