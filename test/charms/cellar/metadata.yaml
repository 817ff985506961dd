name: cellar
storage:
  data: { type: filesystem, location: /srv/the cellar $HOME 100%, minimum-size: 10M }
  racks: { type: filesystem, multiple: { range: 0-3 } }
  vintage: { type: filesystem, location: /srv/vintage, read-only: true, multiple: { range: 0-1 } }
  barrel: { type: block, multiple: { range: 0- } }
resources:
  menu: { type: file, filename: menu.txt }
