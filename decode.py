from avsr.cli.decode import main

if __name__ == "__main__":
    main()
