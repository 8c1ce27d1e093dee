# `make docs` builds the site into build/site. A page that is missing from `nav`, or a broken link, fails the build.
site_name: hf_reprlearn
site_description: Representation learning for NLP as Hugging Face models
site_dir: build/site
use_directory_urls: false  # so that the pages also open as files
exclude_docs: |
  /hooks/
  /templates/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the theme's fonts would come from the network
  features: [content.code.copy, navigation.footer, navigation.prune, navigation.sections, navigation.tabs, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [site.css]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

hooks: [docs/hooks/docstrings.py, docs/hooks/repository.py, docs/hooks/offline.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # read the source, and never import torch
            docstring_style: google
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            docstring_section_style: list
            extensions: [docs/hooks/fields.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true

nav:
  - Home: index.md
  - Tutorial:
      - Quick start: repository/README.md
  - Guides:
      - Find entities and structure:
          - Tagging: tagging.md
          - Name lists: name-lists.md
          - Raw text: raw-text.md
          - The traditional CRF: feature-crf.md
          - Nested entities and relations: extraction.md
          - Dependency parsing: parsing.md
          - Roles and coreference: roles-and-coreference.md
      - Classify:
          - Texts, pairs and choices: classification.md
          - From a few labels: few-shot.md
          - Without labels: zero-shot.md
          - Recursive networks: recursive-networks.md
          - Numeric data: numeric-data.md
      - Answer, translate and write:
          - Question answering: question-answering.md
          - Translation: translation.md
          - Writing and detecting news: grover.md
      - Learn representations:
          - Word vectors: word-vectors.md
          - Static sentence models: static-models.md
          - Pretraining: pretraining.md
          - Autoencoders: autoencoders.md
          - Images: images.md
      - Bring your data:
          - From annotations to a model: annotation.md
          - Reading files: file-formats.md
          - Labelled files: labelled-files.md
          - Parallel text: parallel-text.md
          - Vector files: vector-files.md
      - Train:
          - Recipes: recipes.md
          - Small data: small-data.md
          - Further training: further-training.md
          - Joint training: joint-training.md
          - Experiments: experiments.md
          - Training at scale: training-at-scale.md
          - GPUs: gpus.md
      - Choose and inspect a model:
          - Comparing models: compare.md
          - Confidence: confidence.md
          - Probes: probes.md
          - Plots: plots.md
      - Deploy and share:
          - Distillation: distillation.md
          - Running without torch: export.md
          - In a spaCy pipeline: spacy.md
          - Publishing: publishing.md
      - Use it in your own code:
          - Moving here: migration.md
          - The CRF layer: crf.md
          - Adding a model: adding-a-model.md
          - Adding a task: adding-a-task.md
          - Contributing: repository/CONTRIBUTING.md
  - Reference:
      - Commands: reference/commands.md
      - Python:
          - Functions: reference/functions.md
          - Models and configs: reference/models.md
          - Pipelines and results: reference/pipelines.md
          - Other classes: reference/classes.md
          - Layers, metrics and plots: reference/modules.md
          - Extension points: reference/extending.md
      - Recipes:
          - Bundled recipes: reference/recipes.md
          - Keys of every recipe: reference/keys.md
          - Keys by task: reference/tasks.md
          - Keys by model type: reference/model-types.md
      - Files and scores:
          - File formats: formats.md
          - Readers and writers: reference/formats.md
          - Output files and folders: output.md
          - Scores: scores.md
      - Releases:
          - Versions and optional packages: versions.md
          - Changelog: repository/CHANGELOG.md
  - Explanations:
      - Architecture: architecture.md
      - Results: results.md
      - Performance: performance.md
      - Recurrent models on a CPU: cpu-backend.md
      - Conventions of the models: model-conventions.md
      - Tests: testing.md
