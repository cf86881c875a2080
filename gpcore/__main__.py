from gpcore.cli import main

main()
