exports_files(glob(["*.txtpb"]))
