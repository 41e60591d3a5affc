# Kuqi's corpus, downloaded once into the user's cache.
defaults:
  - synthetic

source: thesis
url: https://raw.githubusercontent.com/aulon/rapsodi/238a78e06609ffa7aa97eacce7a750b71b3bf6cc/data/  # of the corpus
cache: null  # the folder to download it into; the user's cache by default
