# SGA-Former on CIFAR10 without the enhancer: both branches attend to all pairs, unscaled.
# Published test accuracy (Table 4): 76.47 +- 0.281 (GRIT's own figure, from a smaller model).
extends: ../sga_cifar10.yaml
drop: [transforms.1, model.layers.low.enhancer, model.layers.high.enhancer]
