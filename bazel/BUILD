# Marks the package that holds the build macros.
