# ProdLDA: topics as a product of experts, with a neural encoder.
name: prodlda
