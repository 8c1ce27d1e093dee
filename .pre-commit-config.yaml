# The hooks run the tools in .venv, so they have the versions of constraints.txt and download nothing.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: lint-imports
        name: import contracts
        entry: .venv/bin/lint-imports
        language: system
        files: ^(hf_reprlearn/.*\.py|pyproject\.toml)$
        pass_filenames: false
