from gpu_dfrb.cli.main import console

console()
