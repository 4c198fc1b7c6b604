workspace(name = "opbridge")
