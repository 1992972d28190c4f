# work.jl blas|threads: matrix products in Julia's OpenBLAS, or a loop on Julia's own threads.
using LinearAlgebra

const a = rand(Float32, 1024, 1024)
const c = similar(a)

function sines()
    Threads.@threads for column in axes(a, 2)
        c[1, column] = sum(sin, column:column+20_000)
    end
end

const iteration = ARGS[1] == "blas" ? () -> mul!(c, a, a) : sines
iteration()
println("working")
flush(stdout)
const deadline = time() + 180
while time() < deadline
    iteration()
end
