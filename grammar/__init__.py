"""The Lark grammars. This folder is installed as `tnt_py.grammar`."""
