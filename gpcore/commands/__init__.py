"""The subcommands of `gpcore`, a file each."""
