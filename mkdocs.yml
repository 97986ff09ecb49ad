site_name: csj-ray
site_description: Learn video representations without labels, and evaluate them
site_dir: build/manual
strict: true
use_directory_urls: false # so that the pages also open from a disk
exclude_docs: /generate/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # its fonts would come from another host
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra:
  generator: false
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # as on GitHub

nav:
  - Home: index.md
  - tutorial.md
  - How to: [how-to/sweep.md, how-to/reproduce.md]
  - Prepare data: [datasets.md, annotations.md, spans.md, splits.md, video.md]
  - Train and evaluate: [adapt.md, recipes.md, evaluation.md, segmentation.md, report.md, runs.md, python.md]
  - Use a model: [encoder.md, published.md]
  - Scale up: [gpu.md, cluster.md, cluster-files.md, scaling.md, object-stores.md]
  - Methods and results: [method.md, ssfa.md, results.md, performance.md]
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - Shipped recipes: reference/recipes.md
      - Python API: reference/api.md
      - glossary.md
  - Develop: [extending.md, architecture.md]
