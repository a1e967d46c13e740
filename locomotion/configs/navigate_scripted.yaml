# A teacher's first stage: it imitates the scripted baseline, on whole routes. `navigate` goes on in its folder.
base: navigate
steps: 600_000
navigation: {teacher: scripted}
learning: {first_std: 0.2}
task:
  curriculum: {first: 1, down: 0}
