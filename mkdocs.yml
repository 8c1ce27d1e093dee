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
      - Your first tagger: tutorial.md
  - Guides:
      - Bring your data:
          - Train on your own files: your-data.md
          - From annotations to a model: annotation.md
      - Find entities and structure:
          - Train a tagger: tagging.md
          - Name lists: name-lists.md
          - Whole documents: raw-text.md
          - The traditional CRF: feature-crf.md
          - Nested entities and relations: extraction.md
          - Dependency parsing: parsing.md
          - Roles and coreference: roles-and-coreference.md
      - Classify:
          - Train a text classifier: classification.md
          - Learn from a few labels: few-shot.md
          - Classify without labels: zero-shot.md
          - Label every phrase: recursive-networks.md
          - Classify numeric data: numeric-data.md
      - Answer, translate and write:
          - Answer questions: question-answering.md
          - Translate text: translation.md
          - Generate and detect news: grover.md
      - Learn representations:
          - Word vectors: word-vectors.md
          - Embed and compare sentences: sentence-embeddings.md
          - Static sentence models: static-models.md
          - Pretrain a language model: pretraining.md
          - Autoencoders: autoencoders.md
          - Unlabelled images: images.md
      - Train:
          - Write a recipe: recipes.md
          - Train on little data: small-data.md
          - Train a saved model further: further-training.md
          - Train several tasks: joint-training.md
          - Run experiments: experiments.md
          - Train at scale: training-at-scale.md
          - Test your GPU: gpus.md
      - Choose and inspect a model:
          - Compare models: compare.md
          - Keep confident predictions: confidence.md
          - Probe an encoder: probes.md
          - Draw a model: plots.md
      - Deploy and share:
          - Distil a model: distillation.md
          - Run without torch: export.md
          - In a spaCy pipeline: spacy.md
          - Publish on the Hub: publishing.md
      - Use it in your own code:
          - Move from another library: migration.md
          - Your own Trainer, and PEFT: stock-trainer.md
          - The CRF layer: crf.md
          - Add a model: adding-a-model.md
          - Add a task: adding-a-task.md
          - Contribute: repository/CONTRIBUTING.md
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
          - Supported formats: formats.md
          - How files are read: file-formats.md
          - Labelled texts: labelled-files.md
          - Parallel text: parallel-text.md
          - Word-vector files: vector-files.md
          - Annotation exports: details/annotation.md
          - Readers and writers: reference/formats.md
          - Output files and folders: output.md
          - Scores: scores.md
      - Tasks in detail:
          - Tagging: details/tagging.md
          - Name lists: details/name-lists.md
          - Raw text: details/raw-text.md
          - Extraction: details/extraction.md
          - Parsing: details/parsing.md
          - Roles and coreference: details/roles-and-coreference.md
          - Classifiers: details/classification.md
          - Few-shot learning: details/few-shot.md
          - Zero-shot classification: details/zero-shot.md
          - Recursive networks: details/recursive-networks.md
          - Numeric data: details/numeric-data.md
          - Question answering: details/question-answering.md
          - Translation: details/translation.md
          - Grover: details/grover.md
          - Word vectors and static models: details/word-vectors.md
          - sentence-transformers: details/sentence-embeddings.md
          - Pretraining: details/pretraining.md
          - Autoencoders: details/autoencoders.md
          - Images: details/images.md
      - Training in detail:
          - Recipes and experiments: details/recipes.md
          - Little data: details/small-data.md
          - Further training: details/further-training.md
          - Joint training: details/joint-training.md
          - Training at scale: details/training-at-scale.md
          - Distillation: details/distillation.md
          - Stock transformers and PEFT: details/stock-trainer.md
      - Inspecting and deploying in detail:
          - Comparisons: details/compare.md
          - Calibration: details/confidence.md
          - Probes: details/probes.md
          - Plots: details/plots.md
          - Exports: details/export.md
          - The spaCy component: details/spacy.md
          - Publishing: details/publishing.md
      - Releases:
          - Versions and optional packages: versions.md
          - Changelog: repository/CHANGELOG.md
  - Explanations:
      - The models and their papers: included-models.md
      - Results: results.md
      - Performance: performance.md
      - How the library is built: architecture.md
      - Recurrent models on a CPU: cpu-backend.md
      - Conventions of the models: model-conventions.md
      - Tests: testing.md
