"""The dashboard's pages. Each presents answers from `tunescope`, and its `show` function draws it."""
