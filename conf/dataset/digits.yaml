defaults: [base]
title: Digits, 8×8 pixels
credit: Alpaydin and Kaynak (1998), as shipped with scikit-learn.
source: {reader: digits}
split: {train: 0.5, random_rows: true}
