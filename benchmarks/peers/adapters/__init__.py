"""One `Adapter` for each library. Each imports its library, so import only the one you need."""
