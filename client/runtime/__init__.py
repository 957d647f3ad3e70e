"""What stands between a call and its launch: the session, its loaded kernels, and the choice among them.

It gets books through `remote`, and knows nothing of the engines.
"""
