"""Turns a file or an object into a predict function, and reads what it expects of its columns.

`loading` opens the model, `inspection` reads its schema and `scoring` finds its scores, each with
the help of `libraries`. `adapting` then calls it on a sample, and makes the `Model`.
"""
