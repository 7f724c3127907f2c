-- Edits k.krn as a user would, and writes what Neovim shows to seen.json.
local seen = {}

local function await(what, condition)
  assert(vim.wait(60000, condition, 5), "Neovim waited in vain for " .. what)
end

local function shown(buffer)
  return vim.tbl_map(function(each)
    local under = vim.api.nvim_buf_get_lines(buffer, each.lnum, each.lnum + 1, true)[1]:sub(each.col + 1, each.end_col)
    return { each.lnum + 1, under, each.message }
  end, vim.diagnostic.get(buffer))
end

local function move_to(text)
  assert(vim.fn.search("\\V" .. text, "cw") > 0, text)
end

local function ask(method)
  local _, response = next(vim.lsp.buf_request_sync(0, method, vim.lsp.util.make_position_params(0, "utf-16"), 60000))
  return response.result
end

local function session()
  vim.cmd("edit k.krn")
  local main = vim.api.nvim_get_current_buf()
  await("the first error", function() return #shown(main) > 0 end)
  seen.opened = shown(main)
  move_to("def")
  seen.highlight = vim.fn.synIDattr(vim.fn.synID(vim.fn.line("."), vim.fn.col("."), 1), "name")

  move_to("mask(a")
  vim.lsp.buf.definition()
  await("the jump", function() return vim.api.nvim_get_current_buf() ~= main end)
  seen.definition = { vim.fn.expand("%:t"), vim.fn.line("."), vim.fn.expand("<cword>") }
  vim.cmd("%substitute/&/+/")
  await("the importer's error to go", function() return #shown(main) == 0 end)

  vim.cmd("hide buffer " .. main)
  move_to("value)")
  seen.hover = vim.lsp.util.convert_input_to_markdown_lines(ask("textDocument/hover").contents)
  seen.symbols = vim.tbl_map(function(symbol) return symbol.name end, ask("textDocument/documentSymbol"))

  vim.cmd("normal! Goatomic.ad ")
  seen.completion = vim.tbl_map(function(item) return item.label end, ask("textDocument/completion"))
  await("the error in the new line", function() return #shown(main) > 0 end)
  seen.typed = shown(main)
end

local worked, fault = xpcall(session, debug.traceback)
vim.fn.writefile({ vim.json.encode(worked and seen or { fault = fault }) }, "seen.json")
vim.cmd("qall!")
