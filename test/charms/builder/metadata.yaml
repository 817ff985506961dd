name: builder
summary: Installs its `wheelhouse`, which the tests add, into a new venv as a reactive charm does.
