# The suite's public problems. acdl.datasets.suite makes each a data set, from its collection's
# template. Defaults are chosen on the development part, and only judged on the report part.
split:
  {train: 0.6666666666666666, min_per_class: 4, max_train: 3000, max_test: 4000, random_rows: true}

collections:
  openml:
    file: "{name}.csv"
    url: https://raw.githubusercontent.com/datasets/openml-datasets/33fdb1a80bb44d92180fba7af46ef0622d54e52b/data/{name}/
    credit: "By {authors}; from OpenML, as exported by datasets/openml-datasets (ODC-PDDL)."
  skfeature:
    file: "{name}.mat"
    url: https://raw.githubusercontent.com/jundongl/scikit-feature/48cffad4e88ff4b9d2f1c7baffb314d1b3303792/skfeature/data/
    credit: Collected by Li et al. (2018) for scikit-feature (GPL-2.0).

development:
  MagicTelescope:
    collection: openml
    authors: R. K. Bock, for the MAGIC project
    source: {label: "class:", ignore: [ID]}
    sha256: a1bc9b4cbb79dd475f72a9bffee2e0bc4f28abc56fd1618de6fef8c9a49586c6
  cmc:
    collection: openml
    authors: Tjen-Sien Lim
    source: {label: Contraceptive_method_used}
    sha256: 0279e13bbb89a59f117ecd667038f8276d58d7d03d6c7aeff3dbd84f1a5ba225
  eeg-eye-state:
    collection: openml
    authors: Oliver Roesler
    source: {label: Class}
    sha256: 72c9a5bd4af5f3d27620c2c8a19c3ee994f53e274568c116a98bc196aa06d1d8
  first-order-theorem-proving:
    collection: openml
    authors: James Bridge, Sean Holden and Lawrence Paulson
    source: {label: Class}
    sha256: 7141d6f5e43fe9c1912110a9dd2636d8db76b49195f9ba594dfbae648c1e1e24
  kc1:
    collection: openml
    authors: Mike Chapman, NASA
    source: {label: defects}
    sha256: 4bea6f974c6e7f35ccf4b19b27975ca481f0a3ba1f290e1e08b4a4b10836acef
  mfeat-zernike:
    collection: openml
    authors: Robert Duin
    source: {label: class}
    sha256: 80b36c9429ed89cfb23a0dd2f7b1b6e937ae11fc7b906c954c8817210c1cc401
  one-hundred-plants-shape:
    collection: openml
    authors: James Cope, Thibaut Beghin, Paolo Remagnino and Sarah Barman
    source: {label: Class}
    sha256: 03d26479bdde6f6aa2ddb6dcd2f238f1e58db78e0fa2293455e3433fc1573537
  page-blocks:
    collection: openml
    authors: Donato Malerba
    source: {label: class}
    sha256: 34cf4a7e6e5f9cc0fb37c6ddb3920f4559069ec25da5fd31bff0010fba907c6a
  pendigits:
    collection: openml
    authors: E. Alpaydin and Fevzi Alimoglu
    source: {label: class}
    sha256: d96cadae74c2739838167b698fb5604dde1367a712135e41405152adfd51f3c4
  qsar-biodeg:
    collection: openml
    authors: Kamel Mansouri, Tine Ringsted and Davide Ballabio
    source: {label: Class}
    sha256: ad02229fa8f73a96187358ff8106b686dd6cb34a5f27fa35fb3b4d4a6b06e45d
  wall-robot-navigation:
    collection: openml
    authors: Ananda Freire, Marcus Veloso and Guilherme Barreto
    source: {label: Class}
    sha256: 8ec515b2d4947cb897a3f61aa685a75ecdcbefeddf7c6ccaeb516e3e4e325eac
  waveform-5000:
    collection: openml
    authors: Breiman, Friedman, Olshen and Stone
    source: {label: class}
    sha256: 29d4b3e0a1846e4b84d0defe69d09567b1094c2adb896e0972603e1d08ea61da
  letter:
    collection: openml
    authors: David Slate
    source: {label: class}
    sha256: 681bd50705eccaa5051cfc346ae71ca35a327e3584bb35273ceef404f2b04986
  spambase:
    collection: openml
    authors: Mark Hopkins, Erik Reeber, George Forman and Jaap Suermondt
    source: {label: class}
    sha256: 6a710ca342dd8168fb62201a51347c91ef6ca5d733894bedd81023dd8cacbb1d
  vehicle:
    collection: openml
    authors: Pete Mowforth and Barry Shepherd
    source: {label: Class}
    sha256: 4980d4ebdfc64180b4607d14e57651049d6420f960d92a12d6754cb0dded05eb
  anneal:
    collection: openml
    authors: David Sterling and Wray Buntine (donors)
    source: {label: class}
    sha256: b802756af30dd206fe122838d2d87f99fa2d5c0ca41814bd00a0b98cf39c002e
  credit-g:
    collection: openml
    authors: Hans Hofmann
    source: {label: class}
    sha256: 7e4a89f3f4fd64675a84da5fd4be8b58111455137dfe735e7e1969d9be3eb836
  kr-vs-kp:
    collection: openml
    authors: Alen Shapiro
    source: {label: class}
    sha256: 2b4c01ec9e7a4ca1f6219868efb495910520eb539fbfd8180fad4f1ee64b62fe
  soybean:
    collection: openml
    authors: R. S. Michalski and R. L. Chilausky
    source: {label: class}
    sha256: 56893e9d4b886d857badf30368f5329cf2d4cdaed4c6982e0d7e57cae7c04048
  sick:
    collection: openml
    authors: Ross Quinlan
    source: {label: Class}
    sha256: 8cc90b5f5d134f584fe64181ed31b0889a6a179445ae6ea80c0d3c15e44b3a9a
  nursery:
    collection: openml
    authors: Vladislav Rajkovic and others
    source: {label: class}
    sha256: cfd50f92b8b65b8d398670ce13f1e78fbc0d452ff26906de8b4497f909716951
  Yale:
    collection: skfeature
    source: {label: "Y"}
    sha256: cccd29abd2c520dd5cc8ff7645b422c2bdadd59406a6b6a0239143d9d44afcf3
  ORL:
    collection: skfeature
    source: {label: "Y"}
    sha256: e257ec36002e48688ed7f3b9fda13f479f2fd98864fa0672d1353eda1912b189
  COIL20:
    collection: skfeature
    source: {label: "Y"}
    sha256: 4595ebdda07f47b0eb014fcfaddc22b452f9aed9c1d9261a0d5bc336c1ee1344
  lymphoma:
    collection: skfeature
    source: {label: "Y"}
    sha256: bd834ed911d47ecf2e07625ed77617d514d89ee398fa2e7a787230f7cf5243f8
  PCMAC:
    collection: skfeature
    source: {label: "Y"}
    sha256: 9999dfccf97ab88f87127dd3457da436acb75cda9f0af4750e7cae5fe1a31b25
  madelon:
    collection: skfeature
    source: {label: "Y"}
    sha256: 7dc9c9ff8d902651948e2df7f9cb6ed38c5d91e4c4159914cecb1ddbc7def12c

report:
  satimage:
    collection: openml
    authors: Ashwin Srinivasan
    source: {label: class}
    sha256: b6a7b73091f0b8c3919d1f8b9465e7d22f3e849b251f0373b5865d32dd1c41bd
  optdigits:
    collection: openml
    authors: E. Alpaydin and C. Kaynak
    source: {label: class}
    sha256: bf2243ddee0efbbee6bb43daae1628a7ea849a85b767713a1a4ad3fcf21a6bee
  mfeat-factors:
    collection: openml
    authors: Robert Duin
    source: {label: class}
    sha256: e98f634362d9470abc27ce70163c77214eadc8d3737d6c5677b493b099b653d8
  mfeat-morphological:
    collection: openml
    authors: Robert Duin
    source: {label: class}
    sha256: 2e586646766c0a52e5f2d1274d1e07ffd6f45eb0999cf9cac8088b220990b0e7
  jm1:
    collection: openml
    authors: Mike Chapman, NASA
    source: {label: defects}
    sha256: c25f790d6b59b0c719f241ef0b65f24c576d17eed0c158778f061b609ae18a93
  diabetes:
    collection: openml
    authors: Vincent Sigillito
    source: {label: class}
    sha256: c1b530cb22b468b5bc6da61d1467eec08882409d8edf89b0c7ae7bf6596b86f2
  ilpd:
    collection: openml
    authors: Bendi Venkata Ramana, M. Surendra Prasad Babu and N. B. Venkateswarlu
    source: {label: Class}
    sha256: 2115bfaf47d1b1de7129a414ff2b00ea1ce74d998f864a63feaa3cd2979bc50c
  vote:
    collection: openml
    authors: Congressional Quarterly, and Jeff Schlimmer (donor)
    source: {label: Class}
    sha256: 00fb233edde246f35e16b06e4792e9635d69c5886b74a71425229bab4edf33e4
  breast-w:
    collection: openml
    authors: William Wolberg
    source: {label: Class}
    sha256: dbf88ce17f9ee4b8fb0b84815f098e43a31517e904984b481b61f7c3a8cba66b
  autos:
    collection: openml
    authors: Jeffrey Schlimmer
    source: {label: symboling}
    sha256: f075cbf60a73cfc4216dce49b5af369c3865d14f99e409dcb57255f3c5ce6324
  banknote-authentication:
    collection: openml
    authors: Volker Lohweg
    source: {label: Class}
    sha256: 45a6a810816aaaf53c988ce5f6f9631c0138dd820d1c99f35f8ffaf27c93b320
  BASEHOCK:
    collection: skfeature
    source: {label: "Y"}
    sha256: e0452e0f3c0fefdc5cb6352165e4ba4a25c3a2a7b5a5b4d44e103742d6317aa0
  warpPIE10P:
    collection: skfeature
    source: {label: "Y"}
    sha256: 0d22b0e4fe224ea7347ae266370b6eb0d724d5fd0ad7da71261a58c24e08c3c2
  Prostate-GE:
    collection: skfeature
    source: {label: "Y"}
    sha256: 050b598534dbc662f23e30f39b41354b61d02ab8567837bcf9b1091c1c636ab4
