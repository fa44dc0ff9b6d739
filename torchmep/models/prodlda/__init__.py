"""ProdLDA: topics as a product of experts, with a network that infers proportions."""
