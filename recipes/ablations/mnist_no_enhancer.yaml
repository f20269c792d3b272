# SGA-Former on MNIST without the enhancer: both branches attend to all pairs, unscaled.
# Published test accuracy (Table 4): 98.11 +- 0.111 (GRIT's own figure, from a smaller model).
extends: ../sga_mnist.yaml
drop: [transforms.1, model.layers.low.enhancer, model.layers.high.enhancer]
