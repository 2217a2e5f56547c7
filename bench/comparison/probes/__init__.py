"""Each probe runs one program once, and returns what that measured."""
