# `make docs` builds this site into build/site. docs/site.py chooses its pages.
site_name: cvxreg
site_dir: build/site
use_directory_urls: false  # so that the site can be read from disk
hooks: [docs/site.py]

theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code, so that the site needs no network

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes

validation:
  anchors: warn
  omitted_files: ignore  # the tables, which the manual links to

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
