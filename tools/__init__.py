"""The book's build: export the package, run the notebooks, render the site."""
