"""Social tagging: who tagged what, and how well that identifies them.

An *assignment* is (user, resource, tag). A *post* is one user's assignments on one resource.
"""
