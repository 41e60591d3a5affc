site_name: reservoir_torch
docs_dir: outputs/manual  # as docs/stage.py gathers it
site_dir: outputs/site
use_directory_urls: false

theme:
  font: false
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            inherited_members: true
            members_order: source
            docstring_options:
              warn_unknown_params: false  # one line may describe several
              warn_missing_types: false
            # What the engine calls, and no user needs.
            filters:
              - "!^_"
              - "!^(adopt|around|assemble|assigned|rebuilt|recorded|restore|lower|each|split|run)$"
              - "!^(kernel_|check|drive_with|initial_state|as_batch|add_rows|layer_settings)"
              - "!^(batches|intake|gather|dealer|empty|beside|rows|take|absorb|solve_all|labelled)$"

nav:
  - index.md
  - Start:
      - tutorial.md
      - musicians.md
  - The library:
      - library.md
      - forecasting.md
      - composing.md
      - torch.md
      - sweeps.md
      - reservoirpy.md
      - api.md
  - The tasks:
      - bass.md
      - bass-models.md
      - drums.md
      - drum-models.md
      - mapping.md
      - files.md
      - tasks.md
  - The project:
      - benchmarks.md
      - architecture.md
      - contributing.md
      - changelog.md
      - Licence: licence.md
