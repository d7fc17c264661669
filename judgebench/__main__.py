from judgebench.cli import entry_point

entry_point()
