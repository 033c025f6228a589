# The build adds the title, name and version from settings.ini, and renders a
# copy of nbs/. Paths here start from there.
project:
  type: book
  resources: ["assets/**"]

book:
  chapters:
    - href: index.ipynb
      text: Start here
    - part: "I. Least squares"
      chapters:
        - linear/line.ipynb
        - linear/normal.ipynb
        - linear/solve.ipynb
        - linear/generalise.ipynb
        - linear/ridge.ipynb
        - linear/inference.ipynb
        - linear/diagnostics.ipynb
        - linear/descent.ipynb
        - linear/stochastic.ipynb
        - linear/blocks.ipynb
        - linear/refine.ipynb
        - linear/weights.ipynb
        - linear/precision.ipynb
        - linear/landscape.ipynb
        - linear/dummies.ipynb
        - linear/iterative.ipynb
        - linear/base.ipynb
        - linear/estimators.ipynb
    - part: "II. Boosted trees"
      chapters:
        - boosting/tree.ipynb
        - boosting/residuals.ipynb
        - boosting/losses.ipynb
        - boosting/gain.ipynb
        - boosting/split.ipynb
        - boosting/bins.ipynb
        - boosting/categories.ipynb
        - boosting/policy.ipynb
        - boosting/loop.ipynb
        - boosting/objectives.ipynb
        - boosting/metrics.ipynb
        - boosting/stopping.ipynb
        - boosting/ensemble.ipynb
        - boosting/explain.ipynb
        - boosting/parameters.ipynb
        - boosting/settings.ipynb
        - boosting/fitting.ipynb
        - boosting/new_rows.ipynb
        - boosting/ties.ipynb
        - boosting/estimators.ipynb
    - part: "III. Making it fast"
      chapters:
        - engine/ladder.ipynb
        - engine/jit.ipynb
        - engine/train.ipynb
        - engine/fill.ipynb
        - engine/rows.ipynb
        - engine/screen.ipynb
        - engine/threads.ipynb
        - engine/survey.ipynb
        - engine/crew.ipynb
        - engine/contention.ipynb
        - engine/exponential.ipynb
        - engine/derive.ipynb
        - engine/growth.ipynb
        - engine/grow.ipynb
        - engine/histogram.ipynb
        - engine/exact.ipynb
        - engine/predict.ipynb
        - engine/pairs.ipynb
        - engine/shuffle.ipynb
        - engine/start.ipynb
        - engine/instructions.ipynb
    - part: "IV. Using it"
      chapters:
        - practice/price.ipynb
        - practice/rare_class.ipynb
        - practice/tables.ipynb
        - practice/plots.ipynb
        - practice/files.ipynb
        - practice/limits.ipynb
        - practice/text.ipynb
        - practice/units.ipynb
        - practice/containers.ipynb
        - practice/schema.ipynb
        - practice/columns.ipynb
        - practice/frames.ipynb
        - practice/chunks.ipynb
        - practice/targets.ipynb
        - practice/caller.ipynb
        - practice/category_codes.ipynb
        - practice/writing.ipynb
        - practice/reading_trees.ipynb
        - practice/reading_columns.ipynb
        - practice/reading.ipynb
        - practice/drawing.ipynb
  appendices:
    - appendix/notation.ipynb
    - appendix/questions.ipynb
    - appendix/api.ipynb
    - appendix/benchmarks.ipynb
    - appendix/differences.ipynb
    - appendix/add_a_chapter.ipynb
    - appendix/style.ipynb
  favicon: theme/favicon.svg
  search: true
  page-navigation: true
  bread-crumbs: false
  sidebar:
    style: floating
    collapse-level: 1

execute:
  enabled: false

format:
  html:
    theme: [default, theme/book.scss]
    css: theme/fonts.css
    highlight-style: arrow
    html-math-method:
      method: katex
      url: /assets/katex/
    number-depth: 2
    toc-depth: 3
    toc-title: On this page
    code-summary: Show the code
    notebook-links: false
    grid:
      sidebar-width: 290px
      body-width: 820px
      margin-width: 230px
      gutter-width: 1.5rem
