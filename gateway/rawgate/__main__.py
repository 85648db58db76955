from rawgate.cli import main

main()
