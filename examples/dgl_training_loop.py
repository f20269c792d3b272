"""The zoo's blocks inside a plain DGL model and training loop. The task: is this graph a ring or a path?"""

import zoo  # isort: skip (on current torch, it must come before dgl)

import dgl
import torch
from torch import Tensor, nn

DIM, HEADS, STEPS = 16, 4, 6


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.nodes, self.pairs, self.out = nn.Linear(STEPS, DIM), nn.Linear(STEPS, DIM), nn.Linear(DIM, 2)
        self.attention = zoo.GRITAttention(DIM, HEADS, enhancer=zoo.SGAEnhancer("low", HEADS))

    def forward(self, g: dgl.DGLGraph) -> Tensor:
        node_feat = self.nodes(g.ndata["rrwp"])
        messages, _ = self.attention(g, node_feat, self.pairs(g.edata["rrwp"]))
        return self.out(dgl.ops.segment_reduce(g.batch_num_nodes(), (node_feat + messages).relu(), "max"))


def chain(nodes: int, closed: bool) -> dgl.DGLGraph:
    src = torch.arange(nodes if closed else nodes - 1)
    return dgl.to_bidirected(dgl.graph((src, (src + 1) % nodes)))


def main() -> float:
    torch.manual_seed(0)
    transform = dgl.transforms.Compose([zoo.RRWPTransform(STEPS), zoo.SpectralMetricTransform(k=4, keep=0.5)])
    dataset = [(transform(chain(nodes, bool(label))), label) for nodes in range(6, 22) for label in (0, 1)]
    model = Classifier()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(30):
        for g, labels in dgl.dataloading.GraphDataLoader(dataset, batch_size=8, shuffle=True):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(g), labels)
            loss.backward()
            optimizer.step()
    return loss.item()


if __name__ == "__main__":
    print(f"last loss: {main():.4f}")
