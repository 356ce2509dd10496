# Julia loads this file before a check's script. It seeds the default generator.
let random = Base.require(Base.PkgId(Base.UUID("9a3f8284-a2c9-5f02-9a11-845980a1fd5c"), "Random"))
    Base.invokelatest(Base.invokelatest(getglobal, random, :seed!), parse(Int, ENV["CLAIMBOOK_SEED"]))
end
