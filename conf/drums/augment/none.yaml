defaults:
  - drums

copies: 0
