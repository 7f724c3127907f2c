-- Kernel files in Neovim 0.7 or later. Copy this file to ~/.config/nvim/plugin/.
-- They get a type of their own, so that Python's language servers leave them alone.
vim.api.nvim_create_autocmd({ "BufRead", "BufNewFile" }, { pattern = "*.krn", command = "set filetype=krn" })

local server = { name = "krn", cmd = { "krn", "lsp" } }
local client

vim.api.nvim_create_autocmd("FileType", {
  pattern = "krn",
  callback = function(event)
    vim.cmd("runtime! ftplugin/python.vim indent/python.vim")
    vim.schedule(function()
      if vim.api.nvim_buf_is_valid(event.buf) then
        vim.bo[event.buf].syntax = "python"
      end
    end)
    if vim.lsp.start then
      vim.lsp.start(server, { reuse_client = function(running) return running.name == server.name end })
    else
      client = client or vim.lsp.start_client(server)
      vim.lsp.buf_attach_client(event.buf, client)
      vim.bo.omnifunc = "v:lua.vim.lsp.omnifunc"
    end
  end,
})
