from acdl.cli import main

main()
