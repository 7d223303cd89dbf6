"""memd inside agent frameworks: one module for each, which `docs/frameworks.md` describes.

Only a framework's own module imports it. `adapter` and `translation` are what they share, and are not public.
"""
