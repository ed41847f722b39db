# `make docs` builds this site into build/site. docs/site.py adds the tables and the API reference to `nav`.
site_name: cvxreg
site_dir: build/site
use_directory_urls: false  # so that the site can be read from disk
hooks: [docs/site.py]

nav:
  - README.md
  - Reproduce the paper: [docs/protocol.md, docs/studies.md, docs/theory.md]
  - Test a loss: [docs/losses.md]
  - Your data, by command: [docs/tutorial.md, docs/command-line.md, docs/files.md, docs/model-files.md]
  - Your data, in Python: [docs/estimators.md, docs/tuning.md, docs/attacks.md, docs/uncertainty.md, docs/kernels.md]
  - Upgrading: [CHANGELOG.md]
  - Internals: [docs/architecture.md, docs/solver.md, docs/certificate.md, docs/performance.md]

theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code, so that the site needs no network

extra_css: [docs/site.css]

markdown_extensions:
  # docs/site.py turns what this finds into MathML, which a browser sets without a script or a download.
  - pymdownx.arithmatex:
      generic: true
      inline_syntax: [dollar]
      block_syntax: [dollar]
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences:
      custom_fences:
        - name: math
          class: arithmatex
          format: !!python/object/apply:pymdownx.arithmatex.arithmatex_fenced_format {kwds: {mode: generic}}
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes

validation:
  anchors: warn
  omitted_files: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
