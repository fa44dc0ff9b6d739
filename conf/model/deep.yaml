# The sparse Gamma deep exponential family: topics under layers of themes.
name: deep
