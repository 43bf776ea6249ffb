from fastsvm.accel._command import main

if __name__ == "__main__":
    main()
