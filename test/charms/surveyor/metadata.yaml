name: surveyor
summary: An ops charm that asks charmhelpers about the machine. The tests add a `dispatch` and a `venv`.
