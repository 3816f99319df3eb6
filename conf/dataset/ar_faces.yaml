defaults: [base]
title: AR faces
credit: Images by Martinez and Benavente; features from Vu's DICTOL.
source: {reader: matlab_split, file: AR_EigenFace.mat, train: [tr_dat, trls], test: [tt_dat, ttls]}
download:
  folder: ar
  urls:
    - https://raw.githubusercontent.com/tiepvupsu/DICTOL_python/685f22c0ce50ece9a7e9fb8774bd06c39b209177/dictol/data/
  files:
    AR_EigenFace.mat: sha256:5bdd1dd1f190a23d9552f531bd91db2b5665bafc9f51c2d9c66ee3a9a896720e
expect: {samples: 1399, classes: 100}
split: {repeats: 1, random_rows: true}
sizes: [100, 200, 500]
