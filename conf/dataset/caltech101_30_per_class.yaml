defaults: [caltech101]
title: Caltech101, spatial pyramid features, 30 per class for training
notes: []
split: {train: 30}
sizes: [102, 204, 510]
published: []
