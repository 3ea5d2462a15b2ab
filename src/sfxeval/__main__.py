from sfxeval.cli import main

main()
