"""The one background process of a repository. It does whatever is automatic."""
